require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Emptying Junk says nothing for a mail. Add the names that your users' mail programs have for their bin.
if environment :matches "imap.mailbox" ["*Trash", "*Deleted *", "Junk"] {
  stop;
}
if environment :matches "imap.user" "*" {
  pipe :copy :try "report" ["ham", "${1}"];
}

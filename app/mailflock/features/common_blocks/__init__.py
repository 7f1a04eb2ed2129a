"""The banners, footers, tags, logos and link domains that a stream's mails have in common."""

"""Finding mails by what people remember of them."""

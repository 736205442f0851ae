"""Tables as spreadsheets and loggers save them."""

"""One module per step of the flow: a typed function from folders and params to one output."""

"""What tests share: real tools, real wheels and the real command line."""

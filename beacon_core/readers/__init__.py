"""Files in, one message table out."""

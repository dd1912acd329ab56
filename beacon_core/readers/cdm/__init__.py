"""Conjunction data messages, as KVN, XML, JSON or flat records."""

"""Read conjunction data messages (CDMs) given as KVN, XML, JSON or flat records.

`ccsds`, `flat` and `json_replies` produce raw fields: one row per message and one text column per keyword. `fields`
parses and checks those, and `messages` turns them into the message table.
"""

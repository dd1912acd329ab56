"""The watcher: the inbox, Space-Track and the alerts."""

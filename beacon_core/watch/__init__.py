"""The `beacon watch` process, and all of alerting.

Each round of `watcher` imports new messages from an `inbox` folder and from the `feed`, which uses the `spacetrack`
client. Then `alerts` turns alarms into alerts, and `delivery` sends them to the `destinations`.
"""

"""BEACON: satellite conjunction triage. The public interface is `beacon_core.api`."""

"""The parts of the Queue, Event and Handover pages."""

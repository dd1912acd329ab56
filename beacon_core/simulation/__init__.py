"""Simulated traffic and the simulated video-tracks table."""

"""Slack, over Socket Mode, with sweeps of its history for whatever the socket missed."""

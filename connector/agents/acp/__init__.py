"""Any agent that speaks the Agent Client Protocol, with ready profiles for three of them."""

"""What SQL says about a trace, as typed results."""

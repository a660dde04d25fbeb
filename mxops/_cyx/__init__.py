"""Built extensions. Only the CPU back end imports them."""

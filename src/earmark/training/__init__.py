"""Scripts that rebuild each shipped weight file. Serving never imports them."""

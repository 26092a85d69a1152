"""Scripts that rebuild each shipped weight file, and distillation. Serving never imports them."""

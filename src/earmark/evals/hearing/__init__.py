"""`earmark eval hearing`: what is heard, on speakers and clips that no head was fitted on."""

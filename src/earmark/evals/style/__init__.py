"""`earmark eval style`: whether a requested way of speaking lasts. After Lin et al., 2026."""

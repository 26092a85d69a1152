"""Distillation: teach a responder to answer from Earmark's context, and to abstain without it."""

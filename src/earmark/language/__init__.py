"""Words and the models that read them: terms, dates, the embedder and its heads."""

"""SGLang's scheduler, decoding rows instead of tokens."""

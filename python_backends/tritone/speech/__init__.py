"""What a speech request goes through, free of Triton and SGLang."""

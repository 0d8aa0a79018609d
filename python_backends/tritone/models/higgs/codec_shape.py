"""The codec's sizes. Its weights are in the checkpoint, but its config is not: it is the Higgs Audio v2 tokenizer."""

import math

PREFIX = "tied.embedding.modality_embeddings.0.model"
SAMPLE_RATE = 24_000
STRIDES = [8, 5, 4, 2, 3]
FRAME_SAMPLES = math.prod(STRIDES)
LOOKAHEAD = 10  # a frame's audio depends on this many frames after it
CODE_WIDTH, LATENT_WIDTH, ACOUSTIC_WIDTH, DECODER_WIDTH = 64, 1024, 256, 1024

"""How resamples are drawn. A scheme is a small frozen value; its plan is a Sampler."""

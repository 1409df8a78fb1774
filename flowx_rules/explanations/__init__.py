"""The explanations behind `why`: proofs of edges, and the causes of missing ones."""

"""The physics that tasks share: fading, QAM, LDPC, 3GPP channels and impairments."""

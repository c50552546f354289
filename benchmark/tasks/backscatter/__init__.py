"""The backscatter task: section II of Liu, Wei, Ng, Yuan and Liang."""

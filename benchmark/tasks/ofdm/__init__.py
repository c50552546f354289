"""The OFDM task: Uyoata and Adeogun's uplink, with 3GPP channels and the 5G LDPC code."""

"""What the paper reports, as data. Nothing here feeds into a measurement."""

# d′ for sum, absolute, relative and convolution.
DPRIME = {
    "PO": {
        "Random": (0.06, 0.69, 1.03, 0.53),
        "GloVe": (0.69, 0.69, 0.85, 0.41),
        "BEAGLE": (0.48, 0.67, 1.10, 0.78),
        "HHM": (0.00, 0.68, 0.94, 0.79),
    },
    "DO": {
        "Random": (0.00, 0.31, 0.25, 0.08),
        "GloVe": (0.09, 0.19, 0.14, 0.11),
        "BEAGLE": (-0.18, 0.36, 0.37, 0.30),
        "HHM": (0.00, 0.24, 0.22, 0.39),
    },
}
# Their Table 3: PO, DO, active, passive. The rows' names are inferred from the paper's prose.
ACCURACY = {
    ("Random", "relative"): (1.00, 0.81, 0.73, 0.69),
    ("GloVe", "relative"): (0.91, 0.86, 0.83, 0.78),
    ("GloVe", "absolute"): (0.92, 0.86, 0.79, 0.78),
    ("BEAGLE", "relative"): (0.92, 0.88, 0.80, 0.76),
    ("HHM", "convolution"): (0.97, 0.93, 0.77, 0.74),
    ("BERT", "layer7"): (0.98, 0.96, 0.85, 0.87),
}
# Their Figure 1: only the values that the text states.
LAYER_DPRIME = {("PO", 4): 0.86, ("PO", 7): 0.83, ("DO", 7): 0.37}

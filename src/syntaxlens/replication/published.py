"""What the two papers report, as data. Nothing here feeds into a measurement."""

# Kelly, Xu, Calvillo & Reitter: d′ for sum, absolute, relative and convolution.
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

# Dennis & Mehay: the corpus and the percentages of Figure 3.
SMALL_CORPUS = ("we saw", "we went there", "we went to Paris", "we went to the cinema")
DISTRIBUTIONS = {
    "we": {"we": 92, "went": 4},
    "went": {"went": 87, "to": 4, "we": 3, "saw": 2, "the": 2},
    "to": {"to": 77, "the": 7, "there": 6, "went": 4, "saw": 2, "Paris": 2},
    "the": {"the": 62, "Paris": 14, "to": 8, "cinema": 5, "there": 4, "saw": 2},
    "cinema": {"cinema": 62, "Paris": 14, "the": 5, "there": 5, "saw": 2, "to": 2},
}
GRAMMAR = """
S -> NP VP
NP -> NNP | DT NN | DT NN WP VP
VP -> VB | VB NP
NNP -> {mark, simon, paul, luke, john, bob, sue, viki, laura, kathryn, trish, alison,
        vladimir, wil, michael, jim, roger, bill, sofie, maddy, liv, mari, sydney, angela}
NN -> {dog, cat, bird, snowman, lawyer, fireman, cricketer, doctor}
VB -> {loves, detests, believes, sees, knows}
DT -> {a, the}
WP -> who
"""
# Their Table 1, in which S and E are the sentence markers.
TAGS = {"<s>": 0.99, "</s>": 1.00, "DT": 0.99, "VB": 0.95, "NN": 0.96, "NNP": 0.44, "WP": 0.99}
NEGATIVE_SHARE = 0.8
# Their Table 2: the test sentences, with their perplexities.
PERPLEXITY = {
    "The reporter who attacked the senator admitted the error.": 1.96,
    "The reporter who the senator attacked admitted the error.": 2.07,
    "The coach who hit the player admitted his error.": 1.49,
    "The coach who the player hit admitted his error.": 1.60,
    "Who did the senator say likes the reporter?": 1.84,
    "Who did the senator say the reporter likes?": 1.76,
    "The student who the nurse helped had bothered the administrator who lost the medical reports.": 3.06,
    "The administrator who the student who the nurse helped had bothered lost the medical reports.": 3.31,
    "If the mother gets upset when the baby is crying, the father will help, so the grandmother can rest easy.": 2.07,
    "If when the baby is crying, the mother gets upset, the father will help, so the grandmother can rest easy.": 3.24,
    "Because if when the baby is crying, the mother gets upset, the father will help, the grandmother can rest easily.": 4.00,
}
# Each ordering in that table: the easier sentence's index, and the harder one's.
ORDERINGS = {
    "An object relative is harder than a subject relative (reporter)": (0, 1),
    "An object relative is harder than a subject relative (coach)": (2, 3),
    "A subject question is harder than an object question": (5, 4),
    "A doubly embedded relative is harder than a singly embedded one": (6, 7),
    "A doubly embedded modifier is harder than a singly embedded one": (8, 9),
    "A triply embedded modifier is harder than a doubly embedded one": (9, 10),
}

"""What the paper reports, as data. Nothing here feeds into a measurement."""

# The corpus and the percentages of Figure 3.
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
# Each ordering in that table: its printed pairs, as the easier sentence's index and the harder's.
ORDERINGS = {
    "An object relative is harder than a subject relative": [(0, 1), (2, 3)],
    "A subject question is harder than an object question": [(5, 4)],
    "A doubly embedded relative is harder than a singly embedded one": [(6, 7)],
    "A doubly embedded modifier is harder than a singly embedded one": [(8, 9)],
    "A triply embedded modifier is harder than a doubly embedded one": [(9, 10)],
}

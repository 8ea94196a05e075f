# `response` is what was analysed: with --log a logarithm, and with --z-score a z-score.
trials <- read_text("trials.csv")
trials$response <- as.numeric(trials$response)
named <- grep("^predictor:", names(trials), value = TRUE)
predictors <- sprintf("predictor%d", seq_along(named))
for (at in seq_along(named)) trials[[predictors[at]]] <- as.numeric(trials[[named[at]]])
trials <- trials[c("outcome", "kind", "region", "participant", "item", "condition", "response", predictors)]

for (outcome in unique(trials$outcome)) for (region in unique(trials$region)) {
  rows <- trials[trials$outcome == outcome & trials$region == region, ]
  if (!nrow(rows)) next
  add(contrasts_in(rows, contrast_table$contrast, predictors), outcome, region)
  if (length(predictors)) {
    conditions <- unique(rows$condition)
    rows <- with_coding(rows, matrix(0, length(conditions), 0, dimnames = list(conditions, NULL)))
    found <- coefficients(rows, predictors, coded(rows, "other"))
    add(cbind(term = sub("^predictor:", "", named), found), outcome, region)
  }
}
save_results()

# `response` is the row's `outcome`: a time in ms or, after --log, its natural logarithm; an amplitude;
# or 1 or 0.
trials <- read_text("trials.csv")
trials <- trials[trials$excluded == "", ]
trials$response <- as.numeric(trials$response)

analysed <- trials[trials$analysed == "True" & trials$model != "", ]
for (outcome in unique(analysed$outcome)) for (model in unique(analysed$model)) {
  rows <- analysed[analysed$outcome == outcome & analysed$model == model, ]
  lags <- c("_lag1", "_lag2")[seq_len(as.integer(rows$lags[1]))]
  controls <- c(paste0("length", c("", lags)), paste0("frequency", c("", lags)))
  for (name in controls) rows[[name]] <- as.numeric(rows[[name]])
  # With the earlier words as differences from this one, its slope is the sum of them all.
  rows$bits <- as.numeric(rows$surprisal_corrected)
  for (lag in lags) rows[[paste0("bits", lag)]] <- as.numeric(rows[[paste0("surprisal_corrected", lag)]]) - rows$bits
  found <- coefficients(rows, "bits", fixed = c(sprintf("bits%s", lags), controls))
  add(cbind(term = "per bit", found), outcome, model = model)
}

# The contest. rival1, rival2 and so on are an outcome's predictors, in the order of predictors.csv.
rivals <- read_text("rivals.csv")
for (outcome in unique(rivals$outcome)) {
  rows <- rivals[rivals$outcome == outcome, ]
  listed <- read_text("predictors.csv")
  called <- listed$predictor[listed$outcome == outcome]
  numeric <- setdiff(names(rows)[rows[1, ] != ""], c("outcome", "kind", "participant", "item"))
  rows[numeric] <- lapply(rows[numeric], as.numeric)
  terms <- coded(rows, "rival")
  earlier <- grep("^rival.*_lag", numeric, value = TRUE)
  for (name in earlier) rows[[name]] <- rows[[name]] - rows[[sub("_lag.", "", name)]]
  controls <- grep("^(length|frequency)", numeric, value = TRUE)
  for (at in which(!called %in% analysed$model)) {
    found <- coefficients(rows, terms[at], fixed = c(earlier[startsWith(earlier, paste0(terms[at], "_"))], controls))
    add(cbind(term = "slope", found), outcome, model = called[at])
  }
  if (length(terms) > 1) add(cbind(term = "joint slope", coefficients(rows, terms, fixed = c(earlier, controls))), outcome, model = called)
}

# People's effects, which are the same for every model. Published effects have no trials here.
effects <- read_text("effects.csv")
effects <- effects[effects$model == effects$model[1] & effects$people == "these trials", ]
trials <- trials[trials$model == trials$model[1], ]
sets <- paste(effects$outcome, effects$region, effects$predicted != "" | effects$withheld == "True", sep = "\n")
for (own in split(effects, factor(sets, unique(sets)))) {
  rows <- trials[trials$outcome == own$outcome[1] & trials$region == own$region[1], ]
  if (own$predicted[1] != "" || own$withheld[1] == "True") rows <- rows[rows$has_predictors == "True", ]
  # The words of one trial are not independent, so the model is of their mean.
  if (rows$kind[1] != "binary") rows <- aggregate(response ~ participant + item + condition + kind, rows, mean)
  add(contrasts_in(rows, own$contrast), own$outcome[1], own$region[1])
}
save_results()

# Mixed models for the trials beside this script. Run it with: Rscript analysis.R
# It reads trials.csv and effects.csv, and writes mixed.csv. Edit it as you please.
# `response` is the row's `outcome`: a time in ms or, after --log, its natural logarithm; an amplitude;
# or 1 or 0, which takes a logistic model, with estimates in log odds.
suppressPackageStartupMessages(library(lmerTest))

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
if (length(script) == 1) setwd(dirname(gsub("~+~", " ", script, fixed = TRUE)))
read_text <- function(file) {
  read.csv(file, colClasses = "character", na.strings = character(), check.names = FALSE,
           encoding = "UTF-8")
}

trials <- read_text("trials.csv")
trials <- trials[trials$excluded == "", ]
trials$response <- as.numeric(trials$response)

# Gives the coefficient of `term`. It varies, without correlations, by participant and by item,
# wherever it varies within them.
coefficient <- function(rows, term, others = NULL) {
  random <- NULL
  for (unit in intersect(c("participant", "item"), names(rows))) {
    if (length(unique(rows[[unit]])) < 2) next
    varies <- tapply(rows[[term]], rows[[unit]], function(values) length(unique(values)) > 1)
    slope <- if (sum(varies) > 1) paste("+", term, "||") else "|"
    random <- c(random, paste0("(1 ", slope, " ", unit, ")"))
  }
  # The term comes last, so that if it is collinear with the others, it is the one that R drops.
  formula <- paste("response ~", paste(c(others, term, random), collapse = " + "))
  result <- data.frame(estimate = NA, low = NA, high = NA, df = NA, p_value = NA, n = nrow(rows))
  said <- character()
  remember <- function(problem) said <<- c(said, trimws(conditionMessage(problem)))
  tryCatch(
    withCallingHandlers({
      if (rows$kind[1] == "binary") {
        fit <- glmer(as.formula(formula), rows, binomial, control = glmerControl(optimizer = "bobyqa"))
      } else {
        fit <- lmer(as.formula(formula), rows, control = lmerControl(optimizer = "bobyqa"))
      }
      found <- coef(summary(fit))[term, ]
      df <- if ("df" %in% names(found)) found[["df"]] else NA  # a logistic model has Wald's z
      half <- qt(0.975, if (is.na(df)) Inf else df) * found[["Std. Error"]]
      result[1:5] <- list(found[["Estimate"]], found[["Estimate"]] - half,
                          found[["Estimate"]] + half, df, found[[length(found)]])
    },
    warning = function(problem) { remember(problem); invokeRestart("muffleWarning") },
    message = function(problem) { remember(problem); invokeRestart("muffleMessage") }),
    error = remember
  )
  cbind(result, formula = formula, warning = paste(unique(said), collapse = " "))
}

results <- list()
analysed <- trials[trials$analysed == "True", ]
for (outcome in unique(analysed$outcome)) for (model in unique(analysed$model)) {
  rows <- analysed[analysed$outcome == outcome & analysed$model == model, ]
  lags <- c("_lag1", "_lag2")[seq_len(as.integer(rows$lags[1]))]
  controls <- c(paste0("length", c("", lags)), paste0("frequency", c("", lags)))
  for (name in controls) rows[[name]] <- as.numeric(rows[[name]]) - mean(as.numeric(rows[[name]]))
  # With the earlier words as differences from this one, its slope is the sum of them all.
  own <- as.numeric(rows$surprisal_corrected)
  rows$bits <- own - mean(own)
  for (lag in lags) rows[[paste0("bits", lag)]] <- as.numeric(rows[[paste0("surprisal_corrected", lag)]]) - own
  found <- coefficient(rows, "bits", c(sprintf("bits%s", lags), controls))
  results[[length(results) + 1]] <- cbind(model = model, outcome = outcome, term = "per bit", region = "", found)
}

# People's effects, which are the same for every model. Published effects have no trials here.
effects <- if (file.exists("effects.csv")) read_text("effects.csv") else data.frame()
effects <- effects[effects$model == trials$model[1] & effects$people == "these trials", ]
trials <- trials[trials$model == trials$model[1], ]
for (at in seq_len(nrow(effects))) {
  effect <- effects[at, ]
  rows <- trials[trials$outcome == effect$outcome & trials$region == effect$region &
                   trials$condition %in% c(effect$baseline, effect$condition), ]
  if (effect$predicted != "") rows <- rows[rows$has_predictors == "True", ]
  rows$difference <- (rows$condition == effect$condition) - 0.5
  found <- coefficient(rows, "difference")
  results[[length(results) + 1]] <- cbind(model = "", outcome = effect$outcome, term = effect$contrast,
                                          region = effect$region, found)
}

results <- do.call(rbind, results)
# Written as bytes, so that text is the same in any locale.
quoted <- function(cells) paste0('"', gsub('"', '""', ifelse(is.na(cells), "", cells)), '"')
lines <- c(paste(names(results), collapse = ","), do.call(paste, c(lapply(results, quoted), sep = ",")))
writeLines(lines, "mixed.csv", useBytes = TRUE)
print(results[c("model", "outcome", "term", "region", "estimate", "low", "high", "p_value")])

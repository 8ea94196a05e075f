# Mixed models for the trials beside this script. Run it with: Rscript analysis.R
# It reads trials.csv and contrasts.csv, and writes mixed.csv. Edit it as you please.
# A row's `kind` gives its model: logistic for "binary", ordinal for "ordinal", and otherwise linear.
suppressPackageStartupMessages(library(lmerTest))

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
if (length(script) == 1) setwd(dirname(gsub("~+~", " ", script, fixed = TRUE)))
read_text <- function(file) {
  if (!file.exists(file)) return(data.frame())
  read.csv(file, colClasses = "character", na.strings = character(), check.names = FALSE,
           encoding = "UTF-8")
}

# The fit, or NULL if it failed, with what R said of it.
attempt <- function(formula, rows) {
  problems <- character()
  remember <- function(problem) problems <<- c(problems, trimws(conditionMessage(problem)))
  fit <- tryCatch(
    withCallingHandlers(
      suppressMessages(switch(rows$kind[1],
        binary = glmer(formula, rows, binomial, control = glmerControl(optimizer = "bobyqa")),
        ordinal = ordinal::clmm(formula, data = transform(rows, response = ordered(response))),
        lmer(formula, rows, control = lmerControl(optimizer = "bobyqa")))),
      warning = function(problem) { remember(problem); invokeRestart("muffleWarning") }),
    error = function(problem) { remember(problem); NULL })
  list(fit = fit, problems = unique(problems))
}

# The standard deviation of each random term, by the name that it has in the formula.
spreads <- function(fit) {
  parts <- if (inherits(fit, "clmm")) ordinal::VarCorr(fit) else VarCorr(fit)
  scale <- if (inherits(fit, "lmerMod")) sigma(fit) else 1
  terms <- sprintf("(0 + %s | %s)", sapply(parts, colnames), sub("\\.[0-9]+$", "", names(parts)))
  setNames(sqrt(sapply(parts, c)) / scale, terms)
}

# Gives the coefficients of the `terms`. They and the `varying` ones get a slope by participant and by
# item, without correlations, wherever they vary within those. The rule for simplifying: slopes whose
# variance is estimated as 0 go; and while the fit fails, so does the slope with the least variance.
coefficients <- function(rows, terms, varying = NULL, fixed = NULL) {
  scales <- sapply(rows[c(terms, varying, fixed)], sd)
  for (name in names(scales)[scales > 0]) rows[[name]] <- c(scale(rows[[name]]))
  units <- Filter(function(unit) length(unique(rows[[unit]])) > 1, c("participant", "item"))
  slopes <- character()
  for (unit in units) {
    rows[[unit]] <- factor(rows[[unit]])
    for (name in c(terms, varying)) {
      varies <- tapply(rows[[name]], rows[[unit]], function(values) diff(range(values)) > 1e-9)
      if (sum(varies) > 1) slopes <- c(slopes, sprintf("(0 + %s | %s)", name, unit))
    }
  }
  dropped <- character()
  repeat {
    # The terms come last, so that if one is collinear with the others, it is the one that R drops.
    parts <- c(fixed, varying, terms, sprintf("(1 | %s)", units), slopes)
    formula <- paste("response ~", paste(parts, collapse = " + "))
    tried <- attempt(as.formula(formula), rows)
    if (!length(slopes)) break
    sizes <- if (is.null(tried$fit)) rev(seq_along(slopes)) else spreads(tried$fit)[slopes]
    going <- slopes[sizes < 1e-3]
    if (!length(going) && length(tried$problems)) going <- slopes[which.min(sizes)]
    if (!length(going)) break
    slopes <- setdiff(slopes, going)
    dropped <- c(dropped, going)
  }
  result <- data.frame(estimate = rep(NA, length(terms)), se = NA, df = NA)
  found <- if (!is.null(tried$fit)) suppressWarnings(coef(summary(tried$fit)))
  for (at in which(terms %in% rownames(found))) {
    result[at, 1:2] <- found[terms[at], 1:2] / scales[[terms[at]]]
    if ("df" %in% colnames(found)) result$df[at] <- found[terms[at], "df"]  # the others have Wald's z
  }
  freedom <- ifelse(is.na(result$df), Inf, result$df)
  transform(result, low = estimate - qt(0.975, freedom) * se, high = estimate + qt(0.975, freedom) * se,
            t = estimate / se, p_value = 2 * pt(-abs(estimate / se), freedom), n = nrow(rows),
            formula = formula, dropped = paste(dropped, collapse = " + "),
            warning = paste(tried$problems, collapse = " "))
}

# Adds a column for each column of `weights` (conditions by contrasts), whose coefficient is that
# contrast; and then enough others to give each condition its own mean.
with_coding <- function(rows, weights) {
  rest <- qr.Q(qr(cbind(1, weights)), complete = TRUE)[, -seq_len(1 + ncol(weights)), drop = FALSE]
  coding <- cbind(if (ncol(weights)) weights %*% solve(crossprod(weights)), rest)
  colnames(coding) <- c(sprintf("contrast%d", seq_len(ncol(weights))), sprintf("other%d", seq_len(ncol(rest))))
  cbind(rows, coding[match(rows$condition, rownames(weights)), , drop = FALSE], row.names = NULL)
}
coded <- function(rows, start) grep(paste0("^", start, "[0-9]+$"), names(rows), value = TRUE)

# One model for each set of contrasts that involve the same conditions, as a 2 x 2's three do.
contrast_table <- read_text("contrasts.csv")
contrasts_in <- function(rows, names, fixed = NULL) {
  own <- contrast_table[contrast_table$contrast %in% names, ]
  if (!nrow(own)) return(NULL)
  weights <- tapply(as.numeric(own$weight), list(own$condition, factor(own$contrast, unique(own$contrast))), sum)
  sets <- split(seq_len(ncol(weights)), apply(is.na(weights), 2, paste, collapse = ""))
  do.call(rbind, lapply(sets, function(set) {
    used <- weights[!is.na(weights[, set[1]]), set, drop = FALSE]
    if (!all(rownames(used) %in% rows$condition)) return(NULL)
    part <- with_coding(rows[rows$condition %in% rownames(used), ], used)
    cbind(term = colnames(used), coefficients(part, coded(part, "contrast"), coded(part, "other"), fixed))
  }))
}

results <- NULL
add <- function(found, outcome, region = "", model = "") {
  if (!is.null(found)) results <<- rbind(results, cbind(model, outcome, region, found))
}
save_results <- function() {
  # Written as bytes, so that text is the same in any locale.
  quoted <- function(cells) paste0('"', gsub('"', '""', ifelse(is.na(cells), "", cells)), '"')
  lines <- c(paste(names(results), collapse = ","), do.call(paste, c(lapply(results, quoted), sep = ",")))
  writeLines(lines, "mixed.csv", useBytes = TRUE)
  print(results[c("model", "outcome", "term", "region", "estimate", "se", "t", "p_value")], row.names = FALSE)
}


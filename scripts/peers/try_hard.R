# Prints mxTryHard's −2LL for each <seed>-<kind>.csv in a folder, as JSON. See scripts/robustness.py.
source("scripts/peers/openmx.R")
set.seed(1)
mxOption(key = "Feasibility tolerance", value = 1e-7)  # by default a constraint may be missed by 0.05
found <- list()
for (file in list.files(commandArgs(TRUE)[1], full.names = TRUE)) {
  about <- strsplit(sub(".csv", "", basename(file), fixed = TRUE), "-")[[1]]
  data <- transform(read.csv(file), z = as.numeric(scale(m)), p = 0.5)
  model <- switch(about[2],
    ace = twin_model(data, "y1"), ade = twin_model(data, "y1", letters = "ADE"), ace_direct = twin_model(data, "y1", "direct"),
    cholesky = twin_model(data, c("y1", "y2")), parametric = parametric_model(data, "y1"), mixture = mixture_model(data, "y1"),
    ordinal = ordinal_model(data, "y1"), mixed = mixed_model(data, c("y1", "y2"), "y1"),
    censored = mixed_model(data, "y1", floor = c(y1 = min(data[both("y1")], na.rm = TRUE))),
    constrained = mxModel(twin_model(data, "y1"), mxConstraint(A + C == E), mxConstraint(A > C)),
    two_moderator_parametric = linear_model(transform(data, s = scale(s)[, 1], zs = z * scale(s)[, 1]), "y1", lapply(c("z", "s", "zs"), rep, 2)))
  found[[about[1]]] <- tryCatch({
    fit <- hard(model, 5, exhaustive = TRUE)
    if (fit$output$status$code == 3) NA else c(deviance_of(fit), NA)[1]  # at 3, the constraints are not met
  }, error = function(e) NA)
}
cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = 12, na = "null"))

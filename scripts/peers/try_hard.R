# Prints mxTryHard's −2LL for each <seed>-<kind>.csv in a folder, as JSON. See scripts/robustness.py.
source("scripts/peers/openmx.R")
set.seed(1)
found <- list()
for (file in list.files(commandArgs(TRUE)[1], full.names = TRUE)) {
  about <- strsplit(sub(".csv", "", basename(file), fixed = TRUE), "-")[[1]]
  data <- transform(read.csv(file), z = as.numeric(scale(m)), p = 0.5)
  model <- switch(about[2],
    ace = twin_model(data, "y1"), ade = twin_model(data, "y1", letters = "ADE"), ace_direct = twin_model(data, "y1", "direct"),
    cholesky = twin_model(data, c("y1", "y2")), parametric = parametric_model(data, "y1"), mixture = mixture_model(data, "y1"),
    ordinal = ordinal_model(data, "y1"))
  found[[about[1]]] <- tryCatch(c(deviance_of(hard(model, 5, exhaustive = TRUE)), NA)[1], error = function(e) NA)
}
cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = 12, na = "null"))

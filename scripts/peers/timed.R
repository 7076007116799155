# Times one job of scripts/benchmark.py in one peer, and prints its seconds and its answer as JSON.
source("scripts/peers/openmx.R")
job <- jsonlite::fromJSON(commandArgs(TRUE)[1])
clock <- function(work) { start <- Sys.time(); force(work); as.numeric(Sys.time() - start, units = "secs") }
answer <- function(seconds, values = NULL, at = NULL) {
  cat(jsonlite::toJSON(list(seconds = seconds, values = I(as.numeric(values)), at = I(as.numeric(at))), auto_unbox = TRUE, digits = 12))
  quit()
}
reading <- clock(data <- read.csv(job$file))
if (job$task == "read") answer(reading)
traits <- job$traits
data <- data[rowSums(!is.na(data[both(traits)])) > 0, ]
data$z <- as.numeric(scale(data$m))
data$p <- 0.5

# The best of a few runs, the first of which also warms R up.
fastest <- function(work) {
  times <- clock(result <- work())
  while (sum(times) < 2 && length(times) < 4) times <- c(times, clock(result <- work()))
  list(seconds = min(times), result = result)
}

moments <- function(rows) {
  weight <- if (is.null(rows$weight)) rep(1, nrow(rows)) else rows$weight
  found <- cov.wt(as.matrix(rows[both(traits)]), weight, method = "ML")
  list(cov = found$cov, mean = found$center, n = sum(weight))
}

lavaan_syntax <- function() {
  k <- length(traits)
  unlist(c(lapply(1:2, function(t) c(
    sprintf("%s_T%d ~ c(m%3$d, m%3$d)*1", traits, t, 1:k),
    sapply(c("A", "C", "E"), function(S) sapply(1:k, function(j) sprintf("%1$s%2$d_%3$d =~ %4$s; %1$s%2$d_%3$d ~~ 1*%1$s%2$d_%3$d", S, j, t,
      paste(sprintf("c(%1$s%2$d_%3$d, %1$s%2$d_%3$d)*%4$s_T%5$d + start(%6$g)*%4$s_T%5$d", tolower(S), j:k, j, traits[j:k], t,
        0.55 * spreads(data, traits)[j:k] * (j:k == j)), collapse = " + ")))))),
    sprintf("A%1$d_1 ~~ c(1, 0.5)*A%1$d_2; C%1$d_1 ~~ 1*C%1$d_2", 1:k)))
}

# A fitter takes the pairs, an earlier fit to start from, and whether standard errors are wanted.
with_lavaan <- function(rows, from, errors) {
  input <- if (job$complete) {
    parts <- lapply(split(rows, rows$zygosity)[c("MZ", "DZ")], moments)
    list(sample.cov = lapply(parts, `[[`, "cov"), sample.mean = lapply(parts, `[[`, "mean"), sample.nobs = round(sapply(parts, `[[`, "n")), sample.cov.rescale = FALSE)
  } else list(data = rows, group = "zygosity", group.label = c("MZ", "DZ"), missing = "ml", sampling.weights = if (!is.null(rows$weight)) "weight")
  model <- if (is.null(from)) list(model = if (is.null(built)) lavaan_syntax() else built) else list(model = lavaan::parTable(from), start = from)
  suppressWarnings(do.call(lavaan::lavaan, c(model, input, se = if (errors) "standard" else "none", test = "none", baseline = FALSE, h1 = FALSE, check.post = FALSE)))
}
build <- function(rows) switch(job$kind,
  normal = twin_model(if (job$peer == "OpenMx on moments") head(rows[sample(nrow(rows)), ], 2000) else rows, traits),
  mixture = mixture_model(rows, traits), ordinal = ordinal_model(rows, traits), parametric = parametric_model(rows, traits),
  mixed = mixed_model(rows, traits, traits[1]), pairwise = mixed_model(rows, traits, traits), censored = mixed_model(rows, traits, floor = c(y1 = job$floor)),
  bivariate = linear_model(with_moderating(rows, traits[1]), traits, list(both("z"))),
  "two-moderator parametric" = linear_model(transform(rows, zs = z * s), traits, lapply(c("z", "s", "zs"), rep, 2)))
# Our compiled model is cached, so a single fit's model is built here before the clock starts too.
built <- if (job$task != "fit") NULL else if (job$peer == "lavaan") lavaan::lavaanify(lavaan_syntax(), ngroups = 2, meanstructure = TRUE) else build(data)
with_openmx <- function(rows, from, errors) {
  model <- from
  rebuilt <- job$kind %in% c("mixture", "mixed", "pairwise", "censored")
  if (is.null(from) || rebuilt) {
    model <- if (is.null(built)) build(rows) else built
    if (!is.null(from)) model <- omxSetParameters(model, names(coef(from)), values = coef(from))
  }
  for (name in if (job$peer == "OpenMx on moments" || (!is.null(from) && !rebuilt)) names(KINS)) {
    own <- rows[rows$zygosity == name, intersect(names(rows), c(both(traits), "weight"))]
    model[[name]]$data <- if (job$peer == "OpenMx on moments") with(moments(own), mxData(cov * n / (n - 1), "cov", mean, n))
      else raw(if (job$kind == "ordinal") ordered_twins(own, traits) else own)
  }
  if (errors) mxRun(model, silent = TRUE, suppressWarnings = TRUE) else quick(model, unsafe = TRUE)
}
fitter <- if (job$peer == "lavaan") with_lavaan else with_openmx
first_share <- function(fit) {
  if (job$peer == "lavaan") return(lavaan::coef(fit)[["a1_1"]]^2 / sum(lavaan::coef(fit)[c("a1_1", "c1_1", "e1_1")]^2))
  parts <- sapply(variances(fit), `[`, 1)
  parts[["A"]] / sum(parts)
}
mxOption(key = "Number of Threads", value = job$threads)

if (job$task == "fit") {
  best <- fastest(function() fitter(data, NULL, TRUE))
  answer(best$seconds, if (grepl("parametric|bivariate", job$kind)) deviance_of(best$result) else first_share(best$result))
}
if (job$task == "categorical") {
  best <- fastest(function() lapply(split(data, data$m >= job$cut), fitter, NULL, TRUE))
  answer(best$seconds, sapply(best$result, first_share))
}
if (job$task == "compare") {
  best <- fastest(function() lapply(c("ACE", "ADE", "AE", "CE", "E", ""), function(letters)
    mxRun(if (nzchar(letters)) twin_model(data, traits, letters = letters) else saturated_model(data, traits), silent = TRUE, suppressWarnings = TRUE)))
  answer(best$seconds, sapply(best$result, deviance_of))
}
if (job$task == "profile") {
  wanted <- list(algebra("V", "A + C + E"), algebra("parts", "cbind(diag2vec(A), diag2vec(C), diag2vec(E))"),
    algebra("shares", "parts / (diag2vec(V) %*% t(c3))"), mxMatrix("Unit", 3, 1, name = "c3"), algebra("total", "diag2vec(V)"), mxCI(c("shares", "parts", "total")))
  best <- fastest(function() mxRun(mxModel(twin_model(data, traits), wanted), intervals = TRUE, silent = TRUE, suppressWarnings = TRUE))
  answer(best$seconds, best$result$output$confidenceIntervals[2 * length(traits) + 1, c(1, 3)])
}

# Curves and the bootstrap: refits with warm starts and no Hessian, for as long as the budget allows, scaled to all.
weights <- if (job$task == "curve") function(i) exp(-((data$m - job$targets[i]) / job$bandwidth)^2 / 2) else function(i) as.numeric(tabulate(sample(nrow(data), replace = TRUE), nrow(data)))
count <- if (job$task == "curve") length(job$targets) else job$replicates
order <- if (job$task == "curve" && job$budget < 100) c(ceiling(count / 2):count) else 1:count
data$weight <- weights(order[2])
fit <- fitter(data, NULL, FALSE)
times <- shares <- c()
for (i in order) {
  times <- c(times, clock({ data$weight <- weights(i); fit <- fitter(data, fit, FALSE) }))
  shares <- c(shares, first_share(fit))
  if (sum(times) > job$budget) break
}
answer(mean(if (length(times) > 2) times[-1] else times) * count, if (job$task == "curve") shares, order[seq_along(times)] - 1)

# Makes tests/reference/australian.json and australian_ordinal.json. From the top folder: Rscript scripts/peers/australian.R
source("scripts/peers/openmx.R")
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(2027)
twins <- transform(read.csv("losem_sem/data/examples/australian.csv"), code = zygosity, zygosity = substr(zygosity, 1, 2), ht1 = 100 * ht1, ht2 = 100 * ht2)
names(twins) <- sub("([12])$", "_T\\1", names(twins))
ages <- c(20, 25, 30, 40, 50, 60, 70)

having <- function(traits, data = twins) data[rowSums(!is.na(data[both(traits)])) > 0, ]
aged <- function(traits, data = twins) subset(having(traits, data), !is.na(age))
best <- function(model) hard(model, 4, exhaustive = TRUE)
estimates <- function(fit) c(lapply(variances(fit), unclass), list(mean = c(fit$m$values)))
whole <- function(data, fit) c(list(pairs = nrow(data)), estimates(fit), list(minus2ll = deviance_of(fit)))
plain <- function(traits, ..., data = having(traits)) whole(data, best(twin_model(data, traits, ...)))
correlations <- function(fit) lapply(c(rA = "A", rE = "E"), function(S) cov2cor(mxEvalByName(S, fit))[1, 2])
# The published method: `at(data)` fits the pairs, which have their kernel weights.
curve <- function(data, at, targets = ages) {
  h <- 2 * nrow(data)^-0.2 * sd(data$age)
  list(pairs = nrow(data), bandwidth = h, targets = lapply(targets, function(t) c(list(target = t), at(transform(data, weight = exp(-((age - t) / h)^2 / 2))))))
}
direct <- "bmi_T1 ~ c(m, m)*1; bmi_T2 ~ c(m, m)*1; bmi_T1 ~~ c(v, v)*bmi_T1 + c(mz, dz)*bmi_T2; bmi_T2 ~~ c(v, v)*bmi_T2
  A := 2*(mz - dz); C := 2*dz - mz; E := v - mz; mean := m"
by_lavaan <- function(data, ...) {
  table <- parTable(suppressWarnings(sem(direct, data, group = "zygosity", group.label = c("MZ", "DZ"), ...)))
  lapply(table[table$op == ":=", c("est", "se")], function(column) setNames(as.list(column), c("A", "C", "E", "mean")))
}

out <- list(about = sprintf(paste("OpenMx %s and lavaan %s, by scripts/peers/australian.R. Height is in cm. Each trait has one mean,",
  "curves use the published method over age, and in the ade case C holds D."), packageVersion("OpenMx"), packageVersion("lavaan")))
for (letters in c("ACE", "AE", "CE")) out[[paste0(tolower(letters), "_bmi")]] <- plain("bmi", letters = letters)
out$ace_direct_bmi <- plain("bmi", "direct")
fit <- best(twin_model(having("bmi"), "bmi", letters = "ADE"))
out$ade_bmi <- modifyList(whole(having("bmi"), fit), list(C = mxEval(D, fit)[1]))
out$ace_ht <- whole(having("ht"), fit <- best(twin_model(having("ht"), "ht")))
fit <- quick(mxModel(fit, algebra("h2", "A / (A + C + E)"), mxCI("h2")), intervals = TRUE)
out$ace_ht_h2_profile_95 <- as.list(fit$output$confidenceIntervals[1, ])
fit <- best(twin_model(having(c("ht", "wt")), c("ht", "wt")))
out$cholesky_ht_wt <- c(whole(having(c("ht", "wt")), fit), correlations(fit))
out$cohort_ace_bmi <- lapply(split(having("bmi"), having("bmi")$cohort)[c("older", "younger")], function(data) plain("bmi", data = data))

out$curve_ace_bmi <- curve(aged("bmi"), function(data) estimates(best(twin_model(data, "bmi"))))
out$curve_ace_direct_bmi <- curve(aged("bmi"), function(data) c(estimates(best(twin_model(data, "bmi", "direct"))),
  list(se = by_lavaan(data, missing = "ml", estimator = "MLR", sampling.weights = "weight", sampling.weights.normalization = "total")$se)))
out$curve_cholesky_ht_wt <- curve(aged(c("ht", "wt")), function(data) c(estimates(fit <- best(twin_model(data, c("ht", "wt")))), correlations(fit)))
data <- aged("bmi")
fit <- best(parametric_model(transform(data, z = as.numeric(scale(age))), "bmi"))
out$purcell_bmi <- list(pairs = nrow(data), minus2ll = deviance_of(fit), targets = lapply(ages, function(t) {
  line <- function(name) fit[[paste0(name, 0)]]$values[1] + fit[[paste0(name, 1)]]$values[1] * (t - mean(data$age)) / sd(data$age)
  list(target = t, A = line("a")^2, C = line("c")^2, E = line("e")^2, mean = line("m"))
}))
data <- transform(subset(having("bmi"), code != "DZOS"), p = 0.62)
out$mixture_same_sex_bmi <- whole(data, best(mixture_model(data, "bmi")))
# Least squares on the complete pairs, without means. lavaan divides covariances by n - 1, and semopy by n.
complete <- subset(twins, !is.na(bmi_T1 + bmi_T2))
direct <- sub("bmi_T1 ~ c(m, m)*1; bmi_T2 ~ c(m, m)*1; ", "", sub("mean := m", "mean := v", direct, fixed = TRUE), fixed = TRUE)
out$least_squares <- lapply(c(GLS = "GLS", WLS = "WLS"), function(name) lapply(by_lavaan(complete, estimator = name, se = if (name == "GLS") "robust.sem" else "standard"), `[`, 1:3))
write_json(out, "tests/reference/australian.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)

thirds <- having("bmi")
thirds[both("bmi")] <- lapply(thirds[both("bmi")], findInterval, c(21.5, 22.5))
liability <- function(fit) list(A_share = mxEval(A, fit)[1], C_share = mxEval(C, fit)[1], thresholds = fit$cuts$result[, 1])
fit <- best(ordinal_model(thirds, "bmi"))
write_json(list(
  about = sprintf("OpenMx %s, by scripts/peers/australian.R. The trait is bmi cut at 21.5 and 22.5, with one set of thresholds.", packageVersion("OpenMx")),
  ace = c(list(pairs = nrow(thirds), minus2ll = deviance_of(fit)), liability(fit)),
  curve = curve(aged("bmi", thirds), function(data) liability(best(ordinal_model(data, "bmi"))), c(25, 40, 60))$targets
), "tests/reference/australian_ordinal.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)

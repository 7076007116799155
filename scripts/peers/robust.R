# Makes tests/reference/robust.json: means by sex, scaled tests and robust fit indices.
# From the top folder: Rscript scripts/peers/robust.R
source("scripts/peers/openmx.R")
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(2027)
australian <- transform(read.csv("losem_sem/data/examples/australian.csv"), g = substr(zygosity, 1, 2))
twins <- subset(read.csv("tests/reference/families.csv"), zygosity != "HS")
out <- list(about = sprintf("OpenMx %s and lavaan %s, by scripts/peers/robust.R.", packageVersion("OpenMx"), packageVersion("lavaan")))

# One trait in several groups, with variances as parameters. Each argument has an entry for each group.
direct <- function(data, column, groups, means, a, d, e = "E", rules = "", ...) {
  each <- function(labels) sprintf("c(%s)", paste(rep_len(labels, length(groups)), collapse = ", "))
  n <- seq_along(groups)
  mz <- startsWith(groups, "MZ")
  script <- c(
    sprintf("y1 ~ %s*1; y2 ~ %s*1", each(means[[1]]), each(means[[2]])),
    sprintf("y1 ~~ %1$s*y1 + %2$s*y2; y2 ~~ %1$s*y2", each(paste0("v", n)), each(paste0("w", n))),
    sprintf("G =~ 0*y1; G ~~ %s*G; G ~ 0*1; H =~ 0*y1; H ~~ %s*H; H ~ 0*1; U =~ 0*y1; U ~~ %s*U; U ~ 0*1", each(a), each(d), each(e)),
    sprintf("v%d == %s + %s + %s", n, a, d, e), sprintf("w%d == %g*%s + %g*%s", n, ifelse(mz, 1, 0.5), a, ifelse(mz, 1, 0.25), d), rules
  )
  suppressWarnings(lavaan(script, data, group = column, group.label = groups, missing = "ml", estimator = "MLR", ...))
}
as_y <- function(trait, scale = 1) {
  data <- transform(australian, y1 = scale * australian[[paste0(trait, 1)]], y2 = scale * australian[[paste0(trait, 2)]])
  data[!is.na(data$y1) | !is.na(data$y2), ]
}

# The AE model with a mean for each sex. In DZOS pairs twin 1 is the woman.
five <- c("MZFF", "MZMM", "DZFF", "DZMM", "DZOS")
for (trait in c("ht", "wt")) {
  fit <- direct(as_y(trait, c(ht = 100, wt = 1)[[trait]]), "zygosity", five, list(c("mf", "mm", "mf", "mm", "mf"), c("mf", "mm", "mf", "mm", "mm")),
    "A", "D", rules = "D == 0; h2 := A / (A + E)")
  table <- parTable(fit)
  out$sex_means[[trait]] <- lapply(c(h2 = "h2", female = "mf", male = "mm"), function(label) as.list(table[match(label, table$label), c("est", "se")]))
  out$sex_means[[trait]]$minus2ll <- -2 * as.numeric(logLik(fit))
}

scaled <- function(wider, fewer) lapply(c(at_own = "satorra.bentler.2001", at_restricted = "satorra.bentler.2010"),
  function(method) lavTestLRT(wider, fewer, method = method)[2, "Chisq diff"])
bmi <- subset(as_y("bmi"), zygosity %in% c("MZFF", "DZFF"))
out$ae_against_ade <- scaled(direct(bmi, "g", c("MZ", "DZ"), list("m", "m"), "A", "D"), direct(bmi, "g", c("MZ", "DZ"), list("m", "m"), "A", "D", rules = "D == 0"))
cohorts <- transform(bmi[bmi$cohort %in% c("older", "younger"), ], both = paste0(g, cohort))
by_cohort <- function(rules) direct(cohorts, "both", c("MZolder", "DZolder", "MZyounger", "DZyounger"), rep(list(c("m1", "m1", "m2", "m2")), 2),
  c("A1", "A1", "A2", "A2"), "D", c("E1", "E1", "E2", "E2"), rules = c("D == 0", rules))
out$cohort_equal_A <- scaled(by_cohort(""), by_cohort("A1 == A2"))
out$cohort_equal_E <- scaled(by_cohort(""), by_cohort("E1 == E2"))

for (path in list.files("tests/reference/lavaan", full.names = TRUE)) {
  about <- strsplit(sub("# ", "", readLines(path, 1)), "; ")[[1]]
  groups <- strsplit(about[2], " ")[[1]]
  column <- if (about[1] == "australian" && length(groups) == 2) "g" else "zygosity"
  data <- if (about[1] == "australian") australian else twins
  fit <- suppressWarnings(do.call(about[3], list(readLines(path), data, group = column, group.label = groups, missing = "ml", estimator = "MLR")))
  out$lavaan[[sub(".txt", "", basename(path))]] <- as.list(fitMeasures(fit, c("chisq.scaled", "cfi.robust", "tli.robust", "rmsea.robust")))
}

# BMI in three categories, with both thresholds free in each sex.
thirds <- transform(australian, y_T1 = findInterval(bmi1, c(21.3, 22.4)), y_T2 = findInterval(bmi2, c(21.3, 22.4)))
thirds <- ordered_twins(thirds[!is.na(thirds$y_T1) | !is.na(thirds$y_T2), ], "y")
groups <- lapply(five, function(name) {
  sexes <- substring(sub("OS", "FM", name), 3:4, 3:4)
  r <- sprintf("%g * top.A", if (startsWith(name, "MZ")) 1 else 0.5)
  group(name, thirds[thirds$zygosity == name, both("y")], both("y"), sprintf("rbind(cbind(1, %s), cbind(%s, 1))", r, r), "cbind(0 * top.A, 0)",
    algebra("cuts", sprintf("cbind(top.t%s, top.t%s)", sexes[1], sexes[2])), thresholds = "cuts")
})
fit <- hard(join(groups, free("A", "Full", 1, 1, 0.7, ubound = 0.99), lapply(c("tF", "tM"), free, "Full", 2, 1, c(-0.5, 0.8))))
out$thresholds_by_sex <- list(minus2ll = deviance_of(fit), A = fit$A$values[1], female = c(fit$tF$values), male = c(fit$tM$values))
write_json(out, "tests/reference/robust.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)

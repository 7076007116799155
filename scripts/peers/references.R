# Makes tests/reference/families.csv and tests/reference/peers.json. From the top folder: Rscript scripts/peers/references.R
source("scripts/peers/openmx.R")
suppressMessages({library(lavaan); library(jsonlite)})
set.seed(2027)

# Simulated families: four waves with a common factor and carry-over, a sibling, half-siblings, and missing values.
n <- 900
zygosity <- rep(c("MZ", "DZ", "HS"), c(350, 400, 150))
carry <- function(rho) chol(rho^abs(outer(1:4, 1:4, "-")))
noise <- function(rho) matrix(rnorm(4 * n), n) %*% carry(rho)
r <- c(MZ = 1, DZ = 0.5, HS = 0.25)[zygosity]
parents <- noise(0.8); first <- sqrt(0.5) * (parents + noise(0.8)); home <- noise(0.7)
second <- sqrt(0.5) * (parents + noise(0.8))
second[r == 1, ] <- first[r == 1, ]
second[r == 0.25, ] <- (0.25 * first + sqrt(1 - 0.25^2) * noise(0.8))[r == 0.25, ]
genes <- list(first, second, sqrt(0.5) * (parents + noise(0.8)))
families <- data.frame(zygosity, ses = rnorm(n), region = sample(c("north", "south", "west"), n, TRUE), survey = runif(n, 0.3, 3))
for (i in 1:3) {
  x <- 0.6 * families$ses + 0.8 * rnorm(n)
  y <- (0.7 + 0.12 * families$ses) * genes[[i]] + 0.5 * home + 0.45 * noise(0.4) + 0.3 * noise(0) + 0.25 * x + 0.3 * (families$region == "west")
  y <- sweep(y, 2, c(1, 2, 0.5, 1.5), "*") + 5
  y[runif(4 * n) < 0.08 | (i == 3 & runif(n) < 0.4)] <- NA
  families[paste0(c("x", paste0("y", 1:4)), "_T", i)] <- cbind(x, y)
}
families[-c(1, 3)] <- round(families[-c(1, 3)], 3)
write.csv(families, "tests/reference/families.csv", row.names = FALSE, quote = FALSE, na = "")
twins <- families[families$zygosity != "HS", ]
twins$south <- 1 * (twins$region == "south"); twins$west <- 1 * (twins$region == "west")

original <- read.csv("losem_sem/data/examples/australian.csv")
original$g <- substr(original$zygosity, 1, 2)
australian <- transform(original, group = sub("OS", "FM", zygosity), zygosity = g, ht1 = 100 * ht1, ht2 = 100 * ht2)
names(australian) <- sub("([12])$", "_T\\1", names(australian))
with_data <- function(data, traits, ...) data[rowSums(!is.na(data[both(traits)])) > 0 & complete.cases(data[c("zygosity", ...)]), ]
standard <- function(data, from) transform(data, z = as.numeric(scale(data[[from]])))
brief <- function(fit, ...) list(minus2ll = deviance_of(fit), parameters = length(coef(fit)), ...)
full <- function(fit, ...) c(brief(fit, ...), variances(fit))
best <- function(model) hard(model, 6, exhaustive = TRUE)
y <- paste0("y", 1:4)
out <- list(about = sprintf("OpenMx %s and lavaan %s, by scripts/peers/references.R. Height is in cm in the OpenMx fits.", packageVersion("OpenMx"), packageVersion("lavaan")))

for (family in c("cholesky", "direct", "common_pathway", "independent_pathway", "simplex")) out[[family]] <- full(best(twin_model(twins, y, family)))
out$cholesky_ade <- full(best(twin_model(australian, c("ht", "bmi"), letters = "ADE")))
out$simplex_ae <- full(best(twin_model(twins, y, "simplex", "AE")))
out$saturated <- brief(best(saturated_model(twins, y[1:2])))
out$siblings <- full(best(twin_model(twins, y[1:2], members = 1:3)))
out$relatives <- full(best(twin_model(families, "y1", kins = c(KINS, list(HS = c(0.25, 0, 1))))))
fit <- best(twin_model(twins, "y1", covariates = list(c("x_T1", "x_T2"), c("south", "south"), c("west", "west"))))
out$covariates <- full(fit, slopes = c(fit$b$values))
kept <- with_data(twins, "y1")
out$weighted <- full(best(twin_model(transform(kept, weight = survey / mean(survey)), "y1")))
fit <- best(sex_limitation_model(australian, "bmi"))
out$sex_limitation <- brief(fit, A_female = fit$aF$values[1]^2, A_male = fit$aM$values[1]^2, E_female = fit$eF$values[1]^2, r = fit$r$values[1])
out$sex_limitation_ht_wt <- brief(best(sex_limitation_model(australian, c("ht", "wt"))))

shares <- list(algebra("h2", "A[1, 1] / (A[1, 1] + C[1, 1] + E[1, 1])"), algebra("rA", "A[2, 1] / sqrt(A[1, 1] * A[2, 2])"))
fit <- quick(mxModel(best(twin_model(twins, y[1:2])), shares, mxCI(c("h2", "rA", "C[1,1]", "E[2,2]"))), intervals = TRUE)
out$profile <- setNames(lapply(1:4, function(i) unname(fit$output$confidenceIntervals[i, ])), c("A_share", "rA", "C", "E"))
# mxCI stops short of rA's lower limit, so that one comes from fits at fixed values of rA.
at_correlation <- function(r) {
  model <- mxModel(twin_model(twins, y[1:2], letters = "CE"), "A", remove = TRUE)
  parts <- list(free("sa", "Diag", 2, 2, c(0.7, 1.4), lbound = 0), mxMatrix("Stand", 2, 2, values = r, name = "R"), algebra("A", "sa %&% R"))
  deviance_of(hard(mxModel(model, parts), 3, exhaustive = TRUE)) - deviance_of(fit) - qchisq(0.95, 1)
}
out$profile$rA[1] <- uniroot(at_correlation, c(0.58, 0.64), tol = 1e-5)$root

# The profile of height's heritability, at fixed values of it, with C's part of the rest bounded at zero.
rise <- function(h2) {
  parts <- list(mxMatrix("Full", 1, 1, TRUE, 100, name = "V"), mxMatrix("Full", 1, 1, TRUE, 0.05, lbound = 0, ubound = 0.9, name = "part"))
  fixed <- mxModel(twin_model(australian, "ht", letters = ""), "A", "C", "E", remove = TRUE)
  fixed <- mxModel(fixed, parts, algebra("A", h2, " * V"), algebra("C", 1 - h2, " * V * part"), algebra("E", 1 - h2, " * V * (1 - part)"))
  deviance_of(hard(fixed)) - lowest
}
lowest <- deviance_of(best(twin_model(australian, "ht")))
out$height_profile <- list(
  lower = uniroot(function(h2) rise(h2) - qchisq(0.95, 1), c(0.93, 0.944), tol = 1e-7)$root,
  rise_at_stuck_limit = rise(fromJSON("tests/reference/australian.json")$ace_ht_h2_profile_95$lbound)
)

aged <- standard(with_data(australian, "bmi", "age"), "age")
out$quadratic <- brief(best(parametric_model(aged, "bmi", 2)))
fit <- best(parametric_model(standard(with_data(twins, y[1:2]), "ses"), y[1:2]))
out$bivariate_parametric <- brief(fit, A_at_one_sd = diag(tcrossprod(fit$a0$values + fit$a1$values)))
out$exponential <- brief(best(parametric_model(standard(kept, "ses"), "y1", exponential = TRUE)))
own <- unlist(kept[both("x")])
out$extended_means <- brief(best(parametric_model(transform(kept, z_T1 = (x_T1 - mean(own)) / sd(own), z_T2 = (x_T2 - mean(own)) / sd(own)), "y1", z = both("z"))))
out$cohort_equal_components <- brief(best(twin_model(transform(australian, older = 1 * (cohort == "older")), "bmi", covariates = list(c("older", "older")))))
out$cohort_equal_A <- brief(best(omxSetParameters(parametric_model(transform(australian, z = 1 * (cohort == "older")), "bmi"), "a1_1", free = FALSE, values = 0)))

doubt <- transform(twins, p = ifelse(seq_along(ses) %% 3 == 0, 1 * (zygosity == "MZ"), plogis(2 * (zygosity == "MZ") - 1 + ses)))
out$mixture_bivariate <- full(best(mixture_model(doubt, y[1:2])))
same_sex <- with_data(australian[australian$group != "DZFM", ], "bmi", "age")
h <- 2 * nrow(same_sex)^-0.2 * sd(same_sex$age)
out$mixture_curve <- lapply(c(25, 45), function(t) c(list(target = t), variances(best(mixture_model(transform(same_sex, p = 0.62, weight = exp(-((age - t) / h)^2 / 2)), "bmi")))))

cut_at <- function(data, trait, at) { data[both(trait)] <- lapply(data[both(trait)], findInterval, at); data }
fit <- best(ordinal_model(cut_at(kept, "y1", c(4.5, 5.5, 6.3)), "y1", "ses"))
out$ordinal_covariate <- full(fit, slope = fit$b$values[1], thresholds = fit$cuts$result[, 1])
out$ordinal_ae <- full(best(ordinal_model(cut_at(kept, "y1", 5.8), "y1", letters = "AE")))
out$ordinal_parametric <- brief(best(parametric_model(ordered_twins(standard(cut_at(kept, "y1", 5.2), "ses"), "y1"), "y1", ordinal = TRUE)))
binary <- na.omit(cut_at(kept, "y1", 5.8)[kept$zygosity == "MZ", both("y1")])
out$tetrachoric_mz <- lavCor(rbind(binary, setNames(binary[2:1], names(binary))), ordered = both("y1"))[1, 2]

# Each script's first line names its data, its groups and the lavaan function.
out$lavaan <- list()
for (path in list.files("tests/reference/lavaan", full.names = TRUE)) {
  about <- strsplit(sub("# ", "", readLines(path, 1)), "; ")[[1]]
  groups <- strsplit(about[2], " ")[[1]]
  data <- if (about[1] == "australian") original else twins
  column <- if (about[1] == "australian" && length(groups) == 2) "g" else "zygosity"
  run <- function(...) suppressWarnings(do.call(about[3], list(readLines(path), data, group = column, group.label = groups, missing = "ml", ...)))
  robust <- run(estimator = "MLR"); normal <- run()
  table <- transform(parTable(robust), normal = parTable(normal)$se)
  table <- table[table$free > 0 | table$op == ":=", ]
  table$label <- ifelse(table$label == "", sprintf("%s%s%s (%s)", table$lhs, table$op, table$rhs, groups[pmax(table$group, 1)]), table$label)
  out$lavaan[[sub(".txt", "", basename(path))]] <- list(
    parameters = table[!duplicated(table$label), c("label", "est", "se", "normal")],
    fit = as.list(fitMeasures(normal, c("logl", "npar", "chisq", "df", "cfi", "tli", "rmsea", "aic", "bic")))
  )
}
write_json(out, "tests/reference/peers.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)

# Makes tests/reference/moderation.json: Purcell's bivariate model, two moderators, joint estimation and local fit.
# From the top folder: Rscript scripts/peers/moderation.R
source("scripts/peers/openmx.R")
suppressMessages({library(lavaan); library(sirt); library(jsonlite)})
set.seed(2028)
twins <- subset(read.csv("tests/reference/families.csv"), zygosity != "HS")
out <- list(about = sprintf("OpenMx %s, lavaan %s and sirt %s, by scripts/peers/moderation.R.",
  packageVersion("OpenMx"), packageVersion("lavaan"), packageVersion("sirt")))
known <- function(data, traits) data[rowSums(!is.na(data[both(traits)])) > 0, ]

for (letters in c("ACE", "ADE")) {
  data <- with_moderating(twins, "y1")
  fit <- hard(linear_model(data, c("y1", "y2"), list(both("z")), letters), 20)
  at <- function(s, z) tcrossprod(mxEvalByName(paste0(s, 0), fit) + z * mxEvalByName(paste0(s, 1), fit))
  out$bivariate[[letters]] <- list(minus2ll = deviance_of(fit), pairs = nrow(data),
    rA = sapply(c(-1, 1), function(z) cov2cor(at("a", z))[1, 2]), rE = sapply(c(-1, 1), function(z) cov2cor(at("e", z))[1, 2]),
    E = sapply(c(-1, 1), function(z) at("e", z)[2, 2]))
}

data <- transform(known(twins, "y1"), u = as.numeric(scale(ses)), v = as.numeric(scale(survey)))
data$uv <- data$u * data$v
fit <- hard(linear_model(data, "y1", lapply(c("u", "v", "uv"), rep, 2)), 20)
additive <- hard(mxModel(fit, lapply(c("a3", "c3", "e3"), function(name) mxMatrix("Full", 1, 1, values = 0, name = name))), 20)
out$two_moderators <- list(minus2ll = deviance_of(fit), interaction = deviance_of(additive) - deviance_of(fit))
data$weight <- exp(-((data$ses - 0.5) / 0.8)^2 / 2 - ((data$survey - 2) / 1.5)^2 / 2)
out$two_moderators$local <- variances(hard(twin_model(data, "y1")))

# A common pathway model at three targets at once, whose loadings are equal.
traits <- c("y1", "y2", "y3")
data <- known(twins, traits)
targets <- c(-1, 0, 1)
groups <- unlist(lapply(seq_along(targets), function(t) lapply(names(KINS), function(name) {
  own <- transform(data, weight = exp(-((ses - targets[t]) / 0.6)^2 / 2))
  parts <- c(sources("common_pathway", spreads(data, traits), "AE"), free("m", "Full", 1, 3, centres(data, traits)))
  for (i in seq_along(parts)) if (is(parts[[i]], "MxMatrix") && parts[[i]]$name != "L")
    parts[[i]]$labels[parts[[i]]$free] <- paste0(parts[[i]]$labels[parts[[i]]$free], "_at", t)
  group(paste0(name, t), own[own$zygosity == name, c(both(traits), "weight")], both(traits), family_covariance(KINS[[name]], 1:2, ""), "cbind(m, m)", parts)
})))
fit <- hard(join(groups))
out$joint <- list(loadings = coef(fit)[c("L2", "L3")], A = sapply(1:3, function(t) mxEvalByName(paste0("MZ", t, ".A"), fit)[1, 1]))

# The same in sirt, which has no groups: one factor of twin 1's four traits. And lavaan's fit under one target's weights.
one <- na.omit(setNames(twins[c("ses", paste0("y", 1:4, "_T1"))], c("ses", paste0("y", 1:4))))
script <- "F =~ y1 + y2 + y3 + y4"
capture.output(joint <- lsem.estimate(one, "ses", targets, script, bw = 0.6, residualize = FALSE, loc_linear_smooth = FALSE,
  est_joint = TRUE, par_invariant = paste0("F=~y", 2:4), verbose = FALSE))
out$sirt <- lapply(c(l2 = "F=~y2", l3 = "F=~y3", l4 = "F=~y4", v = "F~~F"), function(par) joint$parameters$est[joint$parameters$par == par])
one$weight <- exp(-((one$ses - 1) / 0.6)^2 / 2)
local <- sem("F =~ y1 + 1*y2 + y3 + y4; y3 ~~ e*y3; y4 ~~ e*y4", one, sampling.weights = "weight", meanstructure = TRUE, estimator = "MLM")
out$local_fit <- c(as.list(fitMeasures(local, c("df", "chisq.scaled", "cfi.robust", "rmsea.robust"))))
write_json(out, "tests/reference/moderation.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)

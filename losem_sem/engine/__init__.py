"""semopy, and a model's implied moments with their derivatives. Nothing else imports semopy."""

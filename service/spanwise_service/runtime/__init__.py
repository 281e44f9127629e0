"""What every process of the service needs: settings, errors, logs, metrics and upkeep."""

analyzer_dependencies += metrics_format

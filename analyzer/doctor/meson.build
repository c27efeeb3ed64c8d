analyzer_sources += files('devices.c', 'doctor.c', 'driver.c', 'pcie.c', 'resources.c', 'settings.c',
                          'checks.c', 'doctor_views.c', 'doctor_command.c')
commands += 'doctor'

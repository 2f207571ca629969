# Gives the application mcufit_target_sources(app <spec>...). Sources of `app` get the board's flags.
include("${CMAKE_CURRENT_LIST_DIR}/../McufitConfig.cmake")

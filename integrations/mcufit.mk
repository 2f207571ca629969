# Keeps the C of mcufit specs up to date. For GNU Make and a POSIX shell.
#
#   MCUFIT_SPECS = meter.toml
#   include $(shell mcufit locate make)
#
# This sets MCUFIT_SOURCES and MCUFIT_HEADERS, which lie in MCUFIT_DIR.
#
# Each spec has a record: a small makefile that lists its files and its data. Make brings included
# makefiles up to date before all else, so the headers exist before any compiler starts. The record
# carries the time stamp, so C that did not change is neither touched nor generated again.
MCUFIT ?= mcufit
MCUFIT_DIR ?= build/mcufit
MCUFIT_FLAGS ?=

ifneq ($(words $(MCUFIT_DIR)),1)
$(error MCUFIT_DIR must be one path with no space in it. Give it relative to the project)
endif

mcufit_goal := $(.DEFAULT_GOAL)
mcufit_space := $(subst ,, )
mcufit_files :=

# A spec's path is kept as one word, with | for each space.
mcufit_specs := $(subst \$(mcufit_space),|,$(MCUFIT_SPECS))
mcufit_record = $(MCUFIT_DIR)/$(subst /,+,$(subst |,+,$1)).mk
mcufit_quoted = '$(subst ','\'',$(subst |, ,$1))'
mcufit_missing = $(filter-out $(wildcard $1),$1)

# $1 is a spec, and $2 its record.
define mcufit_rules
include $2
mcufit_files += $$($2.files)

# Once in a run is enough, even for a spec that is dated in the future.
ifndef MAKE_RESTARTS
ifneq ($$($2.flags)$$(call mcufit_missing,$$($2.files)),$$(strip $$(MCUFIT_FLAGS)))
$2: mcufit_force
endif
$2: $$(wildcard $$($2.files))
	$$(MCUFIT) generate $(call mcufit_quoted,$1) -o $$(MCUFIT_DIR) $$(MCUFIT_FLAGS) --depfile $$@.d >/dev/null
	@for file in $$($2.files); do grep -qF $$$$file $$@.d || rm -f $$$$file; done
	@{ echo '$$@.flags := $$(strip $$(MCUFIT_FLAGS))'; \
	   sed -n '1s|^\([^:]*\):.*|$$@.files := \1|p' $$@.d; \
	   sed '1s|^[^:]*:|$$@:|' $$@.d; } >$$@.tmp && mv $$@.tmp $$@
endif
endef

ifneq ($(filter-out clean distclean,$(or $(MAKECMDGOALS),all)),)
$(foreach spec,$(mcufit_specs),$(eval $(call mcufit_rules,$(spec),$(call mcufit_record,$(spec)))))
endif

ifneq ($(words $(mcufit_files)),$(words $(sort $(mcufit_files))))
ifdef MAKE_RESTARTS
$(shell rm -f $(foreach spec,$(mcufit_specs),$(call mcufit_quoted,$(call mcufit_record,$(spec)))))
$(error Two of MCUFIT_SPECS have one kernel name. Set `name` in one of them)
endif
endif

MCUFIT_SOURCES := $(filter %.c,$(mcufit_files))
MCUFIT_HEADERS := $(filter %.h,$(mcufit_files))

.PHONY: mcufit_force
.DEFAULT_GOAL := $(mcufit_goal)

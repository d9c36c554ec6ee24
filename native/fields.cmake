list(APPEND COMMON_SOURCES native/binding/fields.cc)

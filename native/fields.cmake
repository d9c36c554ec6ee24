list(APPEND COMMON_SOURCES
  native/binding/fields.cc
  native/core/dissection.cc)
list(APPEND SIMD_SOURCES
  native/cpu/simd/algebra.cc
  native/cpu/simd/frontal.cc
  native/cpu/simd/matrix.cc
  native/cpu/simd/system.cc)

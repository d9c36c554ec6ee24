#pragma once

#include "core/field.h"

namespace sf::cpu::SF_ISA {

std::shared_ptr<System> createSystem(std::shared_ptr<const Pattern> pattern, Observing observing,
                                     int threads);

}  // namespace sf::cpu::SF_ISA

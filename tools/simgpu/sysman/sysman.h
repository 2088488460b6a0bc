#pragma once
void sysman_start_legacy(void);

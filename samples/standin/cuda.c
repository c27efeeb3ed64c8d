/* Stands in for libcuda.so.1, as far as saying which GPU a thread is on. */
#include "samples/standin/standin.h"

#include <stdio.h>

enum { INVALID_CONTEXT = 201 };

int cuDriverGetVersion(int *version);
int cuCtxGetDevice(int *device);
int cuDeviceGetUuid_v2(uint8_t *uuid, int device);
int cuDeviceGetPCIBusId(char *id, int size, int device);
int cuDeviceGetName(char *name, int size, int device);

static _Thread_local const char *current_host;
static _Thread_local int current_device;

void standin_select_gpu(const char *host, int device)
{
	current_host = host;
	current_device = device;
}

int cuDriverGetVersion(int *version)
{
	*version = 13000;
	return 0;
}

int cuCtxGetDevice(int *device)
{
	*device = current_device;
	return current_host ? 0 : INVALID_CONTEXT;
}

int cuDeviceGetUuid_v2(uint8_t *uuid, int device)
{
	if (!current_host)
		return INVALID_CONTEXT;
	standin_gpu_uuid(current_host, device, uuid);
	return 0;
}

int cuDeviceGetPCIBusId(char *id, int size, int device)
{
	snprintf(id, size, "%04X:%02X:00.0", device / 8, 0x19 + 0x1c * (device % 8));
	return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
	snprintf(name, size, "Simulated H100");
	return 0;
}

/* The native half of Brew.java. */
#include <jni.h>
#include <stdint.h>
#include <string.h>

#define UNUSED __attribute__((unused))

extern char *gHotSpotVMStructs;
extern uint64_t gHotSpotVMStructEntryArrayStride, gHotSpotVMStructEntryFieldNameOffset,
	gHotSpotVMStructEntryAddressOffset;

static volatile unsigned long sink;

__attribute__((noinline)) static void work_in_c(void)
{
	for (int i = 0; i < 100000; i++)
		sink += sink * 3 + 1;
}

JNIEXPORT void JNICALL Java_shop_Brew_outward(JNIEnv *java, jclass brew)
{
	work_in_c();
	(*java)->CallStaticVoidMethod(java, brew,
				      (*java)->GetStaticMethodID(java, brew, "inward", "()V"));
	sink++;
}

static const char **name_of(char *entry)
{
	return (const char **)(entry + gHotSpotVMStructEntryFieldNameOffset);
}

static char *entry_of(const char *field)
{
	char *entry = gHotSpotVMStructs;

	while (strcmp(*name_of(entry), field) != 0)
		entry += gHotSpotVMStructEntryArrayStride;
	return entry;
}

JNIEXPORT void JNICALL Java_shop_Brew_claimVersion(UNUSED JNIEnv *java, UNUSED jclass brew,
						   jint version)
{
	**(int **)(entry_of("_vm_major_version") + gHotSpotVMStructEntryAddressOffset) = version;
}

JNIEXPORT void JNICALL Java_shop_Brew_hideField(JNIEnv *java, UNUSED jclass brew, jstring field)
{
	*name_of(entry_of((*java)->GetStringUTFChars(java, field, NULL))) = "_hidden";
}

/* The descriptors of recurrent networks, of their sequences, and of dropout. */
#include <stdlib.h>
#include <string.h>

#include "libs/dnn/descriptors/kinds.h"

STORE_CALLS(Dropout, STORE_DROPOUT)
STORE_CALLS(RNN, STORE_RNN)
STORE_CALLS(RNNData, STORE_SEQUENCES)

int cudnnRestoreDropoutDescriptor(void *handle, void *library, float probability, void *states,
                                  size_t size, unsigned long long seed)
{
    if (!(probability >= 0 && probability <= 1))
        return DNN_BAD("a probability of dropout is between 0 and 1");
    struct dnn_dropout dropout = {(uintptr_t)states, size, seed, probability};
    return store_write(STORE_DROPOUT, handle, &dropout, sizeof dropout);
}

int cudnnGetDropoutDescriptor(void *handle, void *library, float *probability, void **states,
                              unsigned long long *seed)
{
    struct dnn_dropout dropout;
    int status = store_peek(STORE_DROPOUT, handle, &dropout, sizeof dropout);
    DNN_GIVE(probability, dropout.probability);
    DNN_GIVE(states, (void *)dropout.states);
    DNN_GIVE(seed, dropout.seed);
    return status;
}

int cudnnSetRNNDescriptor_v8(void *handle, int algorithm, int cell, int bias, int direction,
                             int input_mode, int type, int precision, int math, int inputs,
                             int hidden, int projected, int layers, void *dropout, unsigned flags)
{
    if ((unsigned)algorithm >= DNN_RNN_ALGO_COUNT || (unsigned)cell > DNN_GRU ||
        (unsigned)bias > DNN_RNN_SINGLE_REC_BIAS || (unsigned)(direction | input_mode) > 1 ||
        (unsigned)math > DNN_FMA_MATH || flags > 1)
        return DNN_BAD("one of a recurrent network's modes is out of range");
    if (inputs < 1 || layers < 1 || projected < 1 || projected > hidden)
        return DNN_BAD(
            "a recurrent network's sizes must be positive, and a projection must not widen");
    if (!tensor_type_is_real(type) || !tensor_type_is_real(precision) ||
        (projected < hidden && cell != DNN_LSTM))
        return DNN_FAIL(NOT_SUPPORTED,
                        "a recurrent network has real types, and only an LSTM projects");
    struct dnn_rnn rnn = {algorithm, cell,   bias,   direction, input_mode, type,  precision,
                          math,      inputs, hidden, projected, layers,     flags, dropout};
    return store_write(STORE_RNN, handle, &rnn, sizeof rnn);
}

int cudnnSetRNNDataDescriptor(void *handle, int type, int layout, int steps, int batch, int width,
                              const int *lengths, const void *padding)
{
    if (!lengths || steps < 1 || batch < 1 || width < 1 ||
        (unsigned)layout > DNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED)
        return DNN_BAD("the sizes or layout of sequences are missing or out of range");
    if (!tensor_type_is_real(type))
        return DNN_FAIL(NOT_SUPPORTED, "sequences have real types");
    bool is_packed = layout == DNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    for (int i = 0; i < batch; i++)
        if (lengths[i] < 0 || lengths[i] > (is_packed && i ? lengths[i - 1] : steps))
            return DNN_BAD("a sequence's length is out of range, or packed ones are not sorted");

    size_t size = sizeof(struct dnn_sequences) + batch * sizeof *lengths;
    struct dnn_sequences *sequences = malloc(size);
    if (!sequences)
        return DNN_NO_MEMORY();
    *sequences = (struct dnn_sequences){type, layout, steps, batch, width, padding != NULL, 0};
    if (padding)
        memcpy(&sequences->padding, padding, tensor_type_size(type));
    memcpy(sequences->lengths, lengths, batch * sizeof *lengths);
    int status = store_write(STORE_SEQUENCES, handle, sequences, size);
    free(sequences);
    return status;
}

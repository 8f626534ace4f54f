kernel void relu(global float *values)
{
    const int i = get_global_id(0);
    values[i] = fmax(values[i], 0.0f);
}
